"""What the JavaScript server does differently on its run streams."""
