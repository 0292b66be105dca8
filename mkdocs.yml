site_name: langgraph-client
site_description: A Python client for LangGraph agent servers

theme:
  name: readthedocs
  navigation_depth: 3

extra_css: [site.css]

nav:
  - Basics:
      - Start here: index.md
      - Tutorial: tutorial.md
      - One call: ask.md
      - Conversations: chat.md
      - A user's chats: chats.md
      - Snapshots: snapshots.md
      - Parts: parts.md
      - Stopping a run: stopping.md
      - Moving from langgraph-sdk: migration.md
  - How-tos:
      - Subagents and deep agents: subagents.md
      - Multi-agent graphs: multi-agent.md
      - Delegating to a remote agent: delegate.md
      - A chat bot: chat-bot.md
      - Streamlit: streamlit.md
      - Long jobs and webhooks: long-jobs.md
      - Structured output: structured-output.md
      - Custom events: custom-events.md
      - Client-side tools: client-tools.md
      - Front ends: front-ends.md
      - A multi-user backend: multi-user.md
      - Tracing: tracing.md
      - Testing: testing.md
      - Troubleshooting: troubleshooting.md
  - In depth:
      - Projections: projections.md
      - Commands and interrupts: interrupts.md
      - The client: client.md
      - Transports: transports.md
      - Reconnecting: reconnecting.md
      - JavaScript graphs: javascript.md
      - Guarantees: guarantees.md
      - Performance: performance.md
      - Architecture: architecture.md
  - Reference:
      - Resources: resources.md
      - Terminal client: cli.md
      - API reference: reference.md

validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn

plugins:
  - search
