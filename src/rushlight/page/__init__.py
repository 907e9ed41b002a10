"""One self-contained HTML page that shows a program."""
