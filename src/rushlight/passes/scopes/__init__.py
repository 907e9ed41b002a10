"""The passes that turn a scoped trace into methods of modules."""
