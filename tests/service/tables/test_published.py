"""Files as people published them train with only their target named, and score themselves."""

import pytest

from tests import outside_data

# The file, its target, the rows to train on and to predict, some features, and part of a warning.
FILES = [
    ("published/air_semicolon.csv", "C6H6(GT)", 9357, 9357, {"Time": "time", "AH": "number"}, ""),
    ("published/algerian.csv", "Classes", 244, 244, {"FWI": "number"}, "Sidi-Bel Abbes"),
    ("published/diabetes.arff", "class", 768, 768, {"pedi": "number"}, ""),
    ("published/jma.csv", 1, 4018, 4018, {"年月日": "date"}, "ダウンロード"),
    ("published/laucnty16.csv", -1, 3219, 3219, {"Labor Force": "number"}, ""),
    ("published/mpg_2017.txt", "hwy", 234, 234, {"manufacturer": "category"}, ""),
    ("published/pc_bike.csv", "cnt", 17_379, 17_379, {"dteday": "date_mdy"}, ""),
    ("published/supermarket_Sales.csv", "Total", 1000, 1000, {"Time": "time"}, ""),
    ("published/supermarket_sales.xlsx", "Total", 345, 345, {"Date": "date"}, "`sheet`"),
    ("published/waimai_10k.csv", "label", 11_987, 11_987, {}, ""),
    ("published/watermelon.csv", "好瓜", 17, 17, {"密度": "number", "编号": None}, "`encoding`"),
    ("published/wdbc_kaggle.csv", "diagnosis", 569, 569, {"radius_mean": "number"}, ""),
    ("published/worldbank.csv", "2015", 239, 264, {"2014": "number"}, "Last Updated"),
    ("faults/houses_total.xlsx", "price", 400, 401, {"sold": "date"}, "totals"),
    ("faults/messung.csv", "Ergebnis", 200, 200, {"Dichte": "number"}, "Messreihe"),
    ("faults/nr.csv", "Preis", 399, 400, {"Nr": None}, "line 203"),
    ("faults/ru.csv", "цена", 100, 100, {"площадь": "number"}, "cp1251"),
    ("faults/title2.csv", "Ertrag", 100, 100, {"Regen": "number"}, "Bericht"),
    ("faults/title4.csv", "Preis", 400, 400, {"Fläche": "number"}, "line 1"),
    ("faults/twosheets.xlsx", "y", 50, 50, {"b": "number"}, "'Training'"),
    ("faults/us_sales.csv", "revenue", 200, 200, {"units": "number"}, ""),
    ("faults/years.csv", "2021", 100, 100, {"2019": "number"}, ""),
]


@pytest.mark.parametrize(
    ("name", "target", "n_trained", "n_predicted", "kinds", "warning"),
    [pytest.param(*row, id=row[0], marks=[pytest.mark.slow] * (row[2] > 5000)) for row in FILES],
)
def test_a_published_file(server, name, target, n_trained, n_predicted, kinds, warning):
    file = outside_data.path(name)
    # Folds take most of a job's time, and the small files try them well enough.
    job = server.train(name="published", file=file, target=target, evaluate=n_trained <= 1000)
    assert job["n_rows"] == n_trained
    assert warning in " ".join(job["warnings"])
    columns = server.get("/models/published")["preprocessing"]["columns"]
    found = {column["name"]: column["kind"] for column in columns}
    assert {name: found.get(name) for name in kinds} == kinds
    assert len(server.predict("published", file=file)["predictions"]) == n_predicted
