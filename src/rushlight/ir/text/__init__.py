"""The text form of a Program. docs/formats.md has the grammar."""

VERSION = 1
