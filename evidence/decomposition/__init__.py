"""Bias and coverage of ``decompose_data`` where the truth is known, with mlxtend beside it."""
