"""Finding the header and the rows of tables, as they are really saved."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from teaqueue.core.columns import Header, Rules, join_values, layout_of_values
from teaqueue.core.lines import compose, filled_lines, text_of
from teaqueue.core.sieve import Sieve
from teaqueue.errors import Refused


def read(text, **rules):
    sieve = Sieve("t.csv", Rules(has_header=True, **rules))
    rows = filled_lines(sieve.sift(text.encode(), 0))
    return [
        list(sieve.layout.names),
        *([field.decode() for field in sieve.layout.split(row)] for row in rows),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "id,size\na,1\nb,2",
        "\ufeffid;size\r\na;1\r\nb;2\r\n",
        "id\tsize\n\na\t1\n\t\nb\t2\n",
        '"id","size"\n"a","1"\n"",""\n"b","2"\n',
        "sep=|\nid|size\na|1\nb|2\n",
        "Sizes\nid,size\na,1\nb,2\n",
        "Sizes, in March\nid;size\na;1\nb;2\n",
        "Sizes;\nby Ada;\nin March;\n;\nid;size\na;1\nb;2\n",
        " id , size \na,1\n , \nb,2\n",
        'id, "size"\na, 1\nb,  "2"\n',
        "id,size\na,1\nid,size\nb,2\n",
    ],
)
def test_these_are_all_one_table(text):
    assert read(text) == [["id", "size"], ["a", "1"], ["b", "2"]]


@pytest.mark.parametrize(
    ("text", "table"),
    [
        ("id;size\na;1,5\nb;2,5\n", [["id", "size"], ["a", "1,5"], ["b", "2,5"]]),
        ("id,tags\n1,a;b;c\n", [["id", "tags"], ["1", "a;b;c"]]),
        ("a,b\n1, 2\n", [["a", "b"], ["1", " 2"]]),
        (",name\n0,a\n", [["", "name"], ["0", "a"]]),
        (
            'name\nname\nAda\nHopper, Grace\n"Wu, C"\n',
            [["name"], ["name"], ["Ada"], ["Hopper, Grace"], ["Wu, C"]],
        ),
        ("name\nHopper, Grace\n", [["name"], ["Hopper, Grace"]]),
        ("name,,\na,,\n", [["name", "", ""], ["a", "", ""]]),
        ('a,b\n5" nail,\n', [["a", "b"], ['5" nail', ""]]),
    ],
)
def test_tables_that_could_be_misread(text, table):
    assert read(text) == table


def test_comments_above_the_header_are_no_title():
    assert read("# a,b,c\nid,n\n#1,2\n3,4\n", skips_comments=True) == [["id", "n"], ["3", "4"]]


def test_a_header_may_be_put_above_the_first_row_only_on_request():
    known = Header(",", ("a", "1"))
    with pytest.raises(Refused, match="--resume"):
        read("id,n\na,1\n", known=known)
    assert read("id,n\na,1\n", known=known, allows_new_header=True) == [["id", "n"], ["a", "1"]]


@given(st.lists(st.binary().map(lambda value: value.replace(b"\n", b'"').replace(b"\0", b" ")), min_size=2))
def test_combined_values_come_back_as_they_were(values):
    (line,) = filled_lines(compose(join_values(values)) + b"\n")
    assert layout_of_values(len(values)).split(text_of(line)) == values
