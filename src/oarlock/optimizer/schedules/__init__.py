"""The learning-rate schedules that `optimizer.lr` offers."""
