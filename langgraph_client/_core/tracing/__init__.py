"""OpenTelemetry and LangSmith. Each is used only if the program has loaded it, so that nobody else pays for it."""
