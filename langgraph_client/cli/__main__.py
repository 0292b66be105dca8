import sys

from langgraph_client.cli import main

sys.exit(main())
