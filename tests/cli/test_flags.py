"""One message serves Python and the command line."""

import pytest

from sourcevet._errors import option, options_spelled
from sourcevet.cli._flags import as_flag


@pytest.mark.parametrize(
    ("name", "value", "argument", "flag"),
    [
        ("trusted", None, "`trusted`", "--trust"),
        ("labels_as_given", True, "`labels_as_given=True`", "--labels-as-given"),
        ("decimal", "comma", "`decimal='comma'`", "--decimal comma"),
        ("ignore", ["a b"], "`ignore=['a b']`", "--ignore 'a b'"),
        ("kinds", {"zip": "text"}, "`kinds={'zip': 'text'}`", "--kind zip=text"),
        ("in", {"v": {"Y": "1", "N": "0"}}, "`in={'v': {'Y': '1', 'N': '0'}}`", "--in v Y=1,N=0"),
    ],
)
def test_an_option_is_spelled_as_its_reader_writes_it(name, value, argument, flag):
    with options_spelled(as_flag):
        assert option(name, value) == flag
    assert option(name, value) == argument
