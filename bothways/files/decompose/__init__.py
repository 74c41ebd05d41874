"""``bothways decompose``: how much of a model's error is variance, and how much is not?"""
