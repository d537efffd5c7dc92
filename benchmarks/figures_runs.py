"""The runs that the claims of `figures.py` are about: real code on public tables.

python benchmarks/figures_runs.py    # prints each run's output
"""

import contextlib
import io

import pandas as pd
from vega_datasets import local_data

CODE = [
    # run-1 to run-6: cars
    "cars = data.cars(); print(cars.shape); print(cars.isna().sum())",
    'print(cars[["Miles_per_Gallon", "Horsepower", "Weight_in_lbs"]].describe())',
    'print(cars.groupby("Origin").Miles_per_Gallon.agg(["count", "mean", "median", "std"]))',
    "print(cars.Origin.value_counts(normalize=True)); print(cars.Cylinders.value_counts())",
    'print(cars[["Miles_per_Gallon", "Horsepower", "Weight_in_lbs"]].corr().round(4))',
    "from scipy.stats import linregress\n"
    "known = cars.dropna(); fit = linregress(known.Weight_in_lbs, known.Miles_per_Gallon)\n"
    'print(f"n={len(known)} slope={fit.slope:.6f} intercept={fit.intercept:.3f}")\n'
    'print(f"R2={fit.rvalue**2:.4f} p={fit.pvalue:.3e}")',
    # run-7 to run-10: weather in Seattle
    "days = data.seattle_weather(); print(len(days), days.date.min(), days.date.max())\n"
    "print(days.weather.value_counts())",
    "print(days.groupby(days.date.dt.year)"
    '.agg(rain_mm=("precipitation", "sum"), high=("temp_max", "mean"), wind=("wind", "max")))',
    'print(days.groupby(days.date.dt.month)[["precipitation", "temp_max"]].mean().round(2))',
    'print(f"wet days: {(days.precipitation > 0).mean():.1%}")\n'
    'print(f"frost days: {(days.temp_min < 0).sum()}, coldest {days.temp_min.min()} C")\n'
    'print(days.nlargest(3, "precipitation")[["date", "precipitation"]])',
    # run-11 to run-13: shares
    'stocks = data.stocks(); print(stocks.groupby("symbol").price.agg(["first", "last", "max"]))',
    'prices = stocks.pivot(index="date", columns="symbol", values="price")\n'
    "print((prices.iloc[-1] / prices.bfill().iloc[0] - 1).round(4).to_dict())",
    "for name, column in prices.items():\n"
    "    fall, swing = (column / column.cummax() - 1).min(), column.pct_change().std()\n"
    '    print(f"{name}: drawdown {fall:.2%}, monthly volatility {swing:.4f}")',
    # run-14 to run-17: jobs and electricity
    'jobs = data.us_employment().set_index("month") * 1000\n'
    'print(f"peak {jobs.nonfarm.idxmax()}: {jobs.nonfarm.max():,}")\n'
    'print(f"trough {jobs.nonfarm.idxmin()}: {jobs.nonfarm.min():,}")\n'
    'print("lost", jobs.nonfarm.max() - jobs.nonfarm.min())\n'
    'print("worst month", jobs.nonfarm_change.idxmin(), jobs.nonfarm_change.min())',
    'sectors = jobs[["construction", "manufacturing", "government", "information"]]\n'
    'print(pd.DataFrame({"start": sectors.iloc[0], "end": sectors.iloc[-1],\n'
    '    "pct_change": (100 * (sectors.iloc[-1] / sectors.iloc[0] - 1)).round(2)}))',
    "power = data.iowa_electricity()\n"
    'power = power.pivot(index="year", columns="source", values="net_generation")\n'
    "print(power.iloc[[0, 8, -1]])",
    "print(power.div(power.sum(axis=1), axis=0).iloc[[0, -1]])\n"
    'print("growth of renewables:", power.Renewables.iloc[-1] / power.Renewables.iloc[0])',
    # run-18 to run-21: barley, irises, airports
    'barley = data.barley(); print(barley.pivot_table("yield", "site", "year").round(1))',
    "from sklearn.linear_model import LogisticRegression\n"
    "from sklearn.metrics import classification_report\n"
    "iris = data.iris(); sepals = iris[['sepalLength', 'sepalWidth']]\n"
    "model = LogisticRegression().fit(sepals, iris.species)\n"
    "print(classification_report(iris.species, model.predict(sepals)))",
    'print(iris.groupby("species").petalLength.agg(["mean", "min", "max"]))',
    'airports = data.airports(); print(len(airports), "airports,", airports.state.nunique(),'
    ' "states")\nprint(airports.state.value_counts().head(5))',
]


def outputs() -> dict[str, str]:
    """What each run prints, by run id."""
    namespace = {"data": local_data, "pd": pd}
    printed = {}
    for number, code in enumerate(CODE, 1):
        with contextlib.redirect_stdout(io.StringIO()) as output:
            exec(code, namespace)
        printed[f"run-{number}"] = output.getvalue()
    return printed


if __name__ == "__main__":
    for run_id, text in outputs().items():
        print(f"--- {run_id}\n{text}")
