"""``bothways ensemble``: what does averaging least-squares fits to subsets gain on this file?"""

from bothways.results.document import Results
from bothways.studies.ensemble import on_data
from bothways.studies.files.articles import Request

LEAST_ROWS = 20


def run(request: Request, *, members: int = 100) -> Results:
    data = request.data
    section, checks = on_data(
        data.encoded()[0],
        data.y.values,
        target=data.y.name,
        source=data.source.path.name,
        seed=request.seed,
        jobs=request.jobs,
        members=members,
    )
    return request.results(section, checks)
