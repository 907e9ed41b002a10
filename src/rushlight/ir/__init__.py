"""The intermediate representation: values, types, calls, functions and programs."""
