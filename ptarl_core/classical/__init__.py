"""The algorithms that are no networks: trees, their ensembles, and a linear model.

A method is a `Method` subclass and one line here. Its library is imported when it is first used.
"""

from ptarl_core.classical.adaboost import AdaBoost
from ptarl_core.classical.bagging import Bagging, RandomForest
from ptarl_core.classical.base import Method
from ptarl_core.classical.cart import CART
from ptarl_core.classical.catboost import CatBoost
from ptarl_core.classical.gradient_boosting import GradientBoosting
from ptarl_core.classical.lightgbm import LightGBM
from ptarl_core.classical.linear import Linear
from ptarl_core.classical.multiway import C45, CLS, ID3
from ptarl_core.classical.xgboost import XGBoost

__all__ = ["METHODS", "Method"]

# Roughly the quickest first, which is the order in which a comparison starts them.
METHODS: dict[str, Method] = {
    "linear": Linear(),
    "cart": CART(),
    "cls": CLS(),
    "id3": ID3(),
    "c45": C45(),
    "lightgbm": LightGBM(),
    "xgboost": XGBoost(),
    "gradient_boosting": GradientBoosting(),
    "random_forest": RandomForest(),
    "bagging": Bagging(),
    "adaboost": AdaBoost(),
    "catboost": CatBoost(),
}
