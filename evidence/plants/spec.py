"""Errors in ``spec``. Both sides read one description, so only known values can expose them."""

from evidence.plants import Plant

KNOWN = "tests/spec/test_known_values.py"
DESCRIPTIONS = "tests/spec/test_descriptions.py"

# fmt: off
PLANTS = [
    Plant("a constant sd is taken for a variance", "bothways/spec/problems.py",
          "np.float64(self.noise.sd)", "np.sqrt(self.noise.sd)", KNOWN, in_suite=True),
    Plant("sd(x) is taken for a variance", "bothways/spec/problems.py",
          "        return sd\n", "        return sd**0.5\n", KNOWN),
    Plant("the truth's values come in reverse", "bothways/spec/problems.py",
          "flat.reshape(x.shape[:-1])", "flat[::-1].reshape(x.shape[:-1])", KNOWN),
    Plant("a fixed design is sorted", "bothways/spec/designs.py",
          'inputs.features("x", x)', 'inputs.features("x", sorted(x))', KNOWN),
    Plant("ridge's penalty is halved", "bothways/spec/models.py",
          "least=0))\n        if not isinstance(self.basis",
          "least=0) / 2)\n        if not isinstance(self.basis",
          KNOWN, in_suite=True),
    Plant("listed knots are rounded", "bothways/spec/models.py",
          "tuple(knots.tolist())", "tuple(knots.round().tolist())", KNOWN),
    Plant("a user's law keeps its variance as its sd", "bothways/spec/noise.py",
          "variance**0.5", "variance", KNOWN),
    Plant("inputs are held in single precision", "bothways/inputs.py",
          "given.astype(np.float64, copy=False)", "given.astype(np.float32).astype(np.float64)",
          KNOWN),
    Plant("an asymmetric covariance is accepted", "bothways/inputs.py",
          "array - array.T", "array - array", DESCRIPTIONS),
    Plant("labelled points are taken by position", "bothways/inputs.py",
          "[given.index(label) for label in labels]", "sorted(map(given.index, labels))",
          "tests/both_ways/test_awkward_inputs.py -k labelled_points"),
    Plant("a subclass is taken for its parent", "bothways/spec/kinds.py",
          "if cls._kind is not cls:", "if False:", "tests/both_ways/test_new_kinds.py -k subclass"),
]
# fmt: on
