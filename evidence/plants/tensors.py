"""Errors in the integration of densities, and in the reading of tensors."""

from evidence.plants import Plant

DENSITIES = "bothways/checks/laws/densities.py"
OF_DENSITIES = "tests/checks/laws/test_densities.py -k"
OF_TENSORS = "tests/checks/test_tensors.py -k"

PLANTS = [
    Plant(
        "the mass beyond the last float is taken for a rectangle",
        DENSITIES,
        "weights[0] / power, abs(",
        "weights[0], abs(",
        f"{OF_DENSITIES} 'hundredth and last'",
        in_suite=True,
    ),
    Plant(
        "a rough panel is not halved",
        DENSITIES,
        "errors > PANEL_ERROR * self.atol * masses.sum()",
        "errors > self.atol * masses.sum()",
        f"{OF_DENSITIES} 'hundredth and steps'",
    ),
    Plant(
        "an integral's error is not held against it",
        DENSITIES,
        "TOTAL_ERROR * self.atol * self.total:",
        "self.total:",
        f"{OF_DENSITIES} 'refused_by_name and least'",
    ),
    Plant(
        "any integral passes for 1",
        DENSITIES,
        "math.inf if density.normalise else slack",
        "math.inf",
        f"{OF_DENSITIES} 'refused_by_name and integrates'",
    ),
    Plant(
        "a normalised density is not looked at where the long pilot draws",
        DENSITIES,
        "[pilot, *long_pilot(density.normalise)]",
        "[pilot]",
        f"{OF_DENSITIES} 'long_one and True'",
    ),
    Plant(
        "a peak in the last stretch before an end is ignored",
        DENSITIES,
        "end.error + unexplained.max(initial=0)",
        "end.error",
        f"{OF_DENSITIES} too_near",
    ),
    Plant(
        "no peak is climbed",
        DENSITIES,
        "for _ in range(MAX_CLIMBS):",
        "for _ in range(0):",
        f"{OF_DENSITIES} climbing",
    ),
    Plant(
        "a negative density counts as 0",
        DENSITIES,
        "heavy & (raw < 0)",
        "heavy & (raw < -np.inf)",
        f"{OF_DENSITIES} negative",
    ),
    Plant(
        "a narrow peak cannot speak for a draw that the cdf rules out",
        "bothways/checks/laws/support.py",
        "np.arange(26)",
        "np.arange(8)",
        f"{OF_DENSITIES} too_light",
    ),
    Plant(
        "bfloat16 is read as single precision",
        "bothways/inputs.py",
        "as_numpy(values.float()).view(BFLOAT16)",
        "as_numpy(values.float())",
        f"{OF_TENSORS} one_step",
    ),
    Plant(
        "bfloat16 is allowed two steps",
        "bothways/inputs.py",
        "np.rint(fraction * 2**8) / 2**8",
        "np.rint(fraction * 2**7) / 2**7",
        f"{OF_TENSORS} bits",
    ),
    Plant(
        "the imaginary part is read as the real one",
        "bothways/inputs.py",
        "[array.real, array.imag]",
        "[array.real, array.real]",
        f"{OF_TENSORS} never_dropped",
    ),
    Plant(
        "an identity in low precision is verified however far rounding could take it",
        "bothways/checks/identities.py",
        "np.clip(MAX_ROUNDING, allowed, coarse) * sizes",
        "coarse * sizes",
        f"{OF_TENSORS} low_precision",
    ),
]
