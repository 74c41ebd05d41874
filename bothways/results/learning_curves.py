from bothways.analysis.learning_curves import LearningCurve as LearningCurve  # MOVED
