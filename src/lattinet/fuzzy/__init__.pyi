from ._diagnosis import Diagnosis as Diagnosis
from ._diagnosis import diagnose as diagnose
from ._perceptron import RecurrentFuzzyPerceptron as RecurrentFuzzyPerceptron
from .linguistic import LinguisticPerceptron as LinguisticPerceptron
from .multilayer import Clause as Clause
from .multilayer import FuzzyMultilayerPerceptron as FuzzyMultilayerPerceptron
from .multilayer import Justification as Justification
from .takagi_sugeno import TakagiSugenoRegressor as TakagiSugenoRegressor
