"""Programs for hfo_marl's developers. `python -m tools.make_docs` fills in the docs' generated parts."""
