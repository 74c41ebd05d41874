"""``bothways select``: which curve in one variable predicts the response best?"""
