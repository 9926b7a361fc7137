"""A made-up chain of shops, and the daily job of ordering for it."""

import numpy as np
import pandas as pd

import deccal

BAKER = deccal.loss("newsvendor", under=4, over=1)  # meets demand 80% of the time
QUICK = {"rounds": {"max": 0}, "start": {"name": "local", "frame": "ratio", "knots": 1}}


def chain(days, shops, seed=0):
    """An unbiased point `forecast` of each shop's `demand`."""
    rng = np.random.default_rng(seed)
    day = np.arange(days).repeat(shops)
    shop = np.tile(np.arange(shops), days)
    forecast = (40.0 + 4 * shop) * rng.lognormal(0, 0.1, len(day))
    demand = rng.poisson(forecast * rng.lognormal(0, 0.1, len(day))).astype(float)
    return pd.DataFrame({"day": day, "shop": shop, "forecast": forecast, "demand": demand})


def times(table, chosen, factor, *columns):
    """With those columns of the chosen rows multiplied and rounded. The default is the demand."""
    changed = {name: table[name].mask(chosen, (factor * table[name]).round()) for name in columns or ["demand"]}
    return table.assign(**changed)


def known(table):
    return {"forecast": deccal.Point(table.forecast), "time": table.day, "series": table.shop}


def fit(table, config=QUICK):
    return deccal.calibrate(outcomes=table.demand, **known(table), config=config)


def update(model, table):
    return model.update(outcomes=table.demand, **known(table))


def run(model, table):
    """Order, and then learn, day by day. Gives the model, and the table with its `order`."""
    orders = []
    for _, today in table.groupby("day"):
        orders.append(pd.Series(model.predict(**known(today)).decide(BAKER), today.index))
        model = update(model, today)
    return model, table.assign(order=pd.concat(orders))
