"""Starting, following, ending and cancelling a thread's runs."""
