import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bothways import strategies


def for_each_kind(kinds=strategies.KINDS, examples=5, **options):
    """Run ``test(case)`` on drawn cases of each kind of model, so that chance leaves none out."""

    def decorate(test):
        @pytest.mark.parametrize("kind", kinds)
        @settings(max_examples=examples * settings().max_examples // 25)
        @given(data=st.data())
        def each(kind, data):
            test(data.draw(strategies.cases([kind], **options)))

        return each

    return decorate
