"""What goes out: the report and its sender."""
