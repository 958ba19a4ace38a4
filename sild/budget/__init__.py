"""Fuel budgets for flown and new routes.

model = fit(read_flights(Path("flights.csv")))
model.save(Path("model.json"))
predict(load("model.json"), Path("timetable.csv")).totals
predict_route(load("model.json"), origin="GRU", destination="REC").predicted_fuel_kg
predict_route(load("b738"), origin="GRU", destination="REC", payload_kg=15_000)  # with no data
"""

from sild.budget.evaluation import evaluate
from sild.budget.explanation import explain
from sild.budget.fitting import MODELS, fit
from sild.budget.flights import Flights, read_flights
from sild.budget.model import Model
from sild.budget.prediction import Budget, RouteBudget, load, predict, predict_route
from sild.budget.summary import summarize_budget

__all__ = [
    "MODELS",
    "Budget",
    "Flights",
    "Model",
    "RouteBudget",
    "evaluate",
    "explain",
    "fit",
    "load",
    "predict",
    "predict_route",
    "read_flights",
    "summarize_budget",
]
