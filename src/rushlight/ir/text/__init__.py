"""The text form of a Program. docs/ir-text.md has the grammar."""

VERSION = 1
