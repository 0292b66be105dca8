site_name: langgraph-client
site_description: A Python client for LangGraph agent servers

theme:
  name: readthedocs
  navigation_depth: 3

extra_css: [site.css]

nav:
  - Start here: index.md
  - Using it:
      - Conversations: chat.md
      - Parts and typed output: parts.md
      - Projections: projections.md
      - Commands and interrupts: interrupts.md
      - Client-side tools: client-tools.md
      - Front ends: front-ends.md
      - Resources: resources.md
      - The client: client.md
      - Tracing: tracing.md
      - Terminal client: cli.md
      - Testing: testing.md
  - In depth:
      - Transports: transports.md
      - Reconnecting: reconnecting.md
      - JavaScript graphs: javascript.md
      - Guarantees: guarantees.md
      - Performance: performance.md
      - Moving from langgraph-sdk: migration.md
      - Architecture: architecture.md
  - API reference: reference.md

validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            show_if_no_docstring: true
            show_attribute_values: false
            show_signature_annotations: true
            separate_signature: true
            line_length: 90
            inherited_members: true
            members_order: source
            docstring_section_style: list
            filters: ["!^_"]
