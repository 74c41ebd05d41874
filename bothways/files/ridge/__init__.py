"""``bothways ridge``: how far should the coefficients of a linear model be shrunk?"""
