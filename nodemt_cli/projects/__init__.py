"""Translating files again and again: folders, corrections that survive, and the list for review.

Beside each output, a `Record` keeps its source and the translation of each segment. The next run renders that
`Draft` again, and whatever differs in the output is a reviewer's edit. `corrections.py` reads the edits that
belong to one segment, which then follow that segment. `merging.py` carries over all the others.
"""
