from evidence import performance


def timing(group, by, seconds, units=1, target=None):
    return {
        "group": group,
        "stats": {"min": seconds},
        "extra_info": {"by": by, "units": units, "target": target},
    }


def test_a_ratio_is_per_unit_and_a_miss_is_called_one():
    page = performance.render(
        {
            "machine_info": {"cpu": {"count": 2, "brand_raw": "abacus"}, "python_version": "3"},
            "benchmarks": [
                timing("sums", "bothways", 0.002, units=1000),
                timing("sums", "bothways", 0.009, units=1000),
                timing("sums", "slow", 0.05, units=10, target=2000),
                timing("sums", "close", 0.003, units=1000, target=2),
                timing(performance.CHUNKS, "two Dask workers", 0.1, units=10),
            ],
        }
    )
    cells = [[cell.strip() for cell in line.split("|")[1:-1]] for line in page.splitlines()]
    assert ["sums", "2 µs", "slow", "5 ms", "2,500×", "2,000×, met"] in cells
    assert ["", "", "close", "3 µs", "1.5×", "2×, **missed**"] in cells
    assert ["100 ms", "10.0×"] in cells
    assert ["10 s", "99.9×"] in cells
