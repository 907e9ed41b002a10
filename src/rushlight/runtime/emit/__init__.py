"""The shared runtime and its model files. runtime/c/ has the C that reads them.

operators ─source→ rushlight.c            Plans ─statements, recipes→ words ─model_file→ a model file
"""
