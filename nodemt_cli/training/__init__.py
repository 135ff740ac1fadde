"""Training.

`recipe.py` collects the user's options, `setup/` resolves the rest and builds a `Trainer`, and `train.py`
runs it.
"""
