import gzip
import json

import duckdb
import pytest

from streamrec.errors import InputError
from streamrec.events.catalogue_files import read_catalogue
from streamrec.events.entries import CatalogueChange

CLEAN = 'item,title,categories,hidden\n007,"Tent, café",Camp|Sale,false\n8,1984,,true\n'
EXPECTED = [
    CatalogueChange("007", "Tent, café", ("Camp", "Sale"), False),
    CatalogueChange("8", "1984", (), True),
]
OBJECTS = [
    {"id": "007", "name": "Tent, café", "tags": ["Camp", "Sale"], "hidden": False},
    {"id": 8, "name": 1984, "tags": [], "hidden": True},
]
FORMS = {
    "clean": CLEAN.encode(),
    "gzip": gzip.compress(CLEAN.encode()),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "utf-16": CLEAN.encode("utf-16"),
    "spreadsheet": "Our range;;;;\n\nPrice;Product ID;Name;Category;Is hidden\n"
    "9,5;007;Tent, café; Camp | Sale ;\n;;;;\n1;8.0;1984;N/A;YES\n".encode("utf-8-sig"),
    "a row for each category": "sku\ttitle\tgenre\thide\n007\tTent, café\tCamp\t0\n8\t1984\t\t1\n"
    "007\t\tSale\t0\n".encode(),
    "a list in a cell": CLEAN.replace("Camp|Sale", '"[""Camp"", ""Sale""]"').encode(),
    "json lines": "\n".join(map(json.dumps, OBJECTS)).encode(),
    "json array": json.dumps(OBJECTS, indent=2).encode(),
}


@pytest.fixture
def read(tmp_path):
    def read(content, *arguments, **options):
        path = tmp_path / "items"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_catalogue(path, *arguments, **options)

    return read


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_changes(read, form):
    assert read(FORMS[form]) == EXPECTED


@pytest.mark.parametrize("categories", [("'Camp|Sale'", "''"), ("['Camp', 'Sale']", "[]")])
def test_parquet(tmp_path, categories):
    rows = "('007', 'Tent, café', {}, false), ('8', '1984', {}, true)".format(*categories)
    table = duckdb.connect().sql(f"FROM (VALUES {rows}) AS t(item, title, categories, hidden)")
    table.write_parquet(str(tmp_path / "items.parquet"))
    assert read_catalogue(tmp_path / "items.parquet") == EXPECTED


def test_what_a_file_lacks_stays_as_it_is(read):
    assert read("item,hidden\n7,x\n") == [CatalogueChange("7", hidden=True)]
    lines = [{"item": n, "title": "a"} for n in range(1_500)] + [{"item": "late", "hidden": True}]
    changes = read("\n".join(map(json.dumps, lines)))
    assert changes[-2:] == [CatalogueChange("1499", "a"), CatalogueChange("late", hidden=True)]


def test_columns_may_be_chosen_by_name_or_position(read):
    expected = [CatalogueChange("7", "Tente", ("a", "b"))]
    by_name = {"item": "Réf", "title": "libellé", "categories": "rayon"}
    assert read("réf;libellé;rayon\n7;Tente;a, b\n", by_name, split=",") == expected
    assert read("Tente,a|b,7\n", {"item": "3", "title": "1", "categories": "2"}) == expected


def test_movielens(read, shared):
    assert read("1::A, b: c (1995)::X|Y\n") == [CatalogueChange("1", "A, b: c (1995)", ("X", "Y"))]
    movies = read_catalogue(shared / "data/ml-1m/movies.dat")
    assert len(movies) == 3_883
    assert CatalogueChange("73", "Misérables, Les (1995)", ("Drama", "Musical")) in movies


@pytest.mark.parametrize(
    ("content", "columns", "message"),
    [
        ("", {}, "it is empty"),
        ("item,title\n", {}, "it has no rows"),
        ("item,price\n7,1\n", {}, "Choose it with --title, --categories or --hidden from item, pr"),
        ("ref,title\n7,a\n", {}, "Choose it with --item from ref, title"),
        ("item,category,genre\n7,a,b\n", {}, "category and genre could each be the categories"),
        ("item,title\n7,a\n", {"hidden": "gone"}, "--hidden gone names no column"),
        ("tent,Big tent\nmat,Thin mat\n", {"item": "1", "title": "2"}, "Add a header"),
        ("ana,tent,2024-01-01\nbo,mat,2024-01-02\n", {}, "Choose it with --item"),
        ("item,hidden\n7,no\n8,maybe\n", {}, "hidden should be true or false.*items:3: '8,maybe'"),
        ("item,title\n7,a\n,b\n", {}, "the item is missing, in .*items:3"),
        ("item,title\n7,a\n8,b,c\n9,d\n", {}, "items:3"),
        (
            '{"item": 7, "title": "a"}\n{"item": 8, "title": {"en": "a"}}\n',
            {},
            "title is not valid",
        ),
        (b"PK\3\4", {}, "save it as CSV"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(read, content, columns, message):
    with pytest.raises(InputError, match=message):
        read(content, columns)
