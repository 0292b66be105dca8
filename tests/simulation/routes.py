"""The model server's REST routes. Every thread but `t` is a claim."""

from datetime import UTC, datetime

from tests.simulation.graph import Checkpoint
from tests.simulation.network import Refusal


class Routes:
    """`claims` has, by id, each claim's metadata and the exchange that created it."""

    def __init__(self, server):
        self.server = server
        self.claims = {}

    def answer(self, call, exchange):
        match call.path.strip("/").split("/"):
            case ["info"]:
                return {"name": "bare"} if self.server.traits.kind == "bare" else {"langgraph_py_version": "1"}
            case ["threads"]:
                return self._create_thread(call.json, exchange)
            case ["threads", "t", "runs"] if call.method == "POST":
                return self._record(self.server.create(call.json, exchange))
            case ["threads", "t", *path]:
                self.server.require_thread()
                return self._of_thread(call, path)
            case ["threads", claim_id]:
                return self._of_claim(call, claim_id)
        raise AssertionError(f"the model has no route for {call}")

    def run_for(self, call, exchange):
        """The run whose stream is asked for."""
        is_new = call.method == "POST"
        return self.server.create(call.json, exchange) if is_new else self.server.find(call.path.split("/")[-2])

    def _of_thread(self, call, path):
        server = self.server
        match call.method, path:
            case "GET", ["runs"]:
                return self._list(call.params)
            case "GET", ["runs", run_id]:
                return self._record(server.find(run_id))
            case "POST", ["runs", run_id, "cancel"]:
                return server.cancel(server.find(run_id), call.params["action"])
            case "GET", ["state"]:
                return server.checkpoint.as_state()
            case "GET", ["state", checkpoint_id]:
                return next((each for each in server.checkpoints if each.id == checkpoint_id), Checkpoint()).as_state()
            case "POST", ["state"]:
                return server.update_state(call.json["values"]["messages"])
            case "POST", ["history"]:
                return self._history(call.json)
            case "PATCH", []:
                return server.metadata.update(call.json["metadata"])
            case "GET", []:
                interrupts = {"t": [server.checkpoint.interrupt]} if server.checkpoint.interrupt else {}
                status = "busy" if server.unfinished else "idle"
                return {"status": status, "interrupts": interrupts, "metadata": dict(server.metadata)}
        raise AssertionError(f"the model has no route for {call}")

    def _create_thread(self, body, exchange):
        if body["thread_id"] == "t":
            self.server.exists = True
        elif body["thread_id"] in self.claims:
            raise Refusal(409, "Thread already exists")
        else:
            self.claims[body["thread_id"]] = dict(body["metadata"]), exchange
        return {}

    def _of_claim(self, call, claim_id):
        if call.method == "DELETE" and not self.server.traits.may_delete:
            raise Refusal(403, "Forbidden")
        if claim_id not in self.claims:
            raise Refusal(404, "Thread not found")
        metadata, _ = self.claims[claim_id]
        if call.method == "DELETE":
            del self.claims[claim_id]
        elif call.method == "PATCH":
            metadata.update(call.json["metadata"])
        return {"metadata": dict(metadata)}

    def _history(self, query):
        before = query.get("before", {}).get("checkpoint_id", "~")
        states = [each.as_state() for each in reversed(self.server.checkpoints) if each.id < before]
        page = [state for state in states if query.get("metadata", {}).items() <= state["metadata"].items()]
        return [{key: state[key] for key in query.get("select", state)} for state in page[: query["limit"]]]

    def _list(self, query):
        if not self.server.traits.may_list:
            raise Refusal(403, "Forbidden")
        page = sorted(self.server.runs, key=lambda run: run.due_at)[::-1][query.get("offset", 0) :][: query["limit"]]
        return [self._record(run, is_whole="select" not in query) for run in page]

    def _record(self, run, is_whole=True):
        record = {
            "run_id": run.id,
            "status": run.status,
            "created_at": datetime.fromtimestamp(run.due_at, UTC).isoformat(),
            "updated_at": datetime.fromtimestamp(run.updated_at, UTC).isoformat(),
        }
        given = {"input": run.body.get("input"), "command": run.body.get("command")}
        given["config"] = run.body.get("config", {})
        if self.server.traits.kind == "bare":
            return record | given
        record |= {"metadata": run.body.get("metadata", {}), "multitask_strategy": run.body["multitask_strategy"]}
        return record | {"kwargs": given} if is_whole else record
