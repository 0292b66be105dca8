"""A page that is out of date never destroys or decides what it has not seen."""

import pytest

from tests.ui.real_clients.conftest import APPROVE, TO_A, each_protocol

pytestmark = pytest.mark.xdist_group("real_clients")


@each_protocol
def test_a_stale_tab_erases_nothing(open_page):
    page = open_page(backend=1)
    page.send("hi").settled()
    regenerating, saying_what_it_saw = open_page(), open_page()
    page.send("email").settled()
    stored = page.decide([APPROVE]).settled().stored
    for refused, reason in [
        (regenerating.regenerate(), "Send `lastSeen`"),
        (saying_what_it_saw.sayLastSeen().edit(0, "count"), "The chat has gone on"),
    ]:
        shown = refused.finish()
        assert (reason in shown.errors[0], shown.stored) == (True, stored)


@each_protocol
def test_a_tab_that_still_shows_a_card_cannot_erase_what_came_of_it(open_page, outbox, client):
    page = open_page(backend=1).sayLastSeen()
    page.send("email").settled()
    regenerating = [open_page(), open_page().sayLastSeen()]
    editing = [open_page().sayLastSeen(), *([open_page()] if client == "ag-ui" else [])]  # AG-UI names its cards
    stored = page.decide([APPROVE]).settled().stored
    for stale in editing:
        shown = stale.edit(0, "count").finish()
        assert (len(shown.errors), shown.stored) == (1, stored)
    assert [stale.regenerate().finish().stored for stale in regenerating] == [stored] * 2
    assert (page.regenerate().settled().lines, outbox()) == (["> email", TO_A], ["a@example.com"])


def test_a_stale_tab_cannot_undo_another_tabs_edit(open_page, client):
    page = open_page(backend=1)
    page.send("hi").settled()
    regenerating, editing, plain = open_page().sayLastSeen(), open_page().sayLastSeen(), open_page()
    stored = page.edit(0, "count").settled().stored
    refused = [regenerating.regenerate().finish(), editing.edit(0, "think").finish()]
    if client != "ag-ui":  # there a regeneration is an edit to the text that the page has
        refused.append(plain.regenerate().finish())
    for shown in refused:
        assert ("The chat has gone on" in shown.errors[0], shown.stored) == (True, stored)


@each_protocol
def test_a_tab_that_loaded_in_mid_run_cannot_erase_the_rest_of_it(open_page, go_on):
    page = open_page("hesitant", backend=1).send("hesitate").sees("Before")
    stale = open_page("hesitant").sayLastSeen()
    go_on()
    stored = page.settled().stored
    shown = stale.edit(0, "count").finish()
    assert (len(shown.errors), shown.stored) == (1, stored)


@pytest.mark.parametrize("client", ["ai7"])
def test_a_message_does_not_bring_a_stale_tab_up_to_date(open_page):
    stale = open_page().sayLastSeen()
    stale.send("hi").settled()
    open_page(backend=1).send("think").settled()
    stored = stale.send("count").finish().stored
    shown = stale.edit(0, "count").finish()
    assert (len(shown.errors), shown.stored) == (1, stored)


@each_protocol
def test_a_message_that_another_tab_has_removed_does_not_run_again(open_page, client):
    page = open_page(backend=1)
    page.send("hi").settled()
    page.send("think").settled()
    tabs = [open_page().sayLastSeen(), open_page().sayLastSeen(), *([] if client == "ag-ui" else [open_page()])]
    stored = page.edit(0, "count").settled().stored
    for shown in [tabs[0].edit(1, "email").finish(), *(stale.regenerate().finish() for stale in tabs[1:])]:
        assert (len(shown.errors), shown.stored) == (1, stored)


@each_protocol
def test_a_tab_that_loaded_an_empty_chat_cannot_drop_a_pause(open_page):
    stale = open_page().sayLastSeen()
    stored = open_page(backend=1).send("email").settled().stored
    shown = stale.send("count").finish()
    assert (len(shown.errors), shown.stored) == (1, stored)


@each_protocol
def test_a_stale_tab_cannot_drop_an_approval_that_it_has_not_seen(open_page):
    stale = open_page()
    stale.send("hi").settled()
    stored = open_page(backend=1).send("email").settled().stored
    shown = stale.send("count").finish()
    assert (len(shown.errors), shown.stored) == (1, stored)
