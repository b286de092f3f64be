"""Models that Paddle 3 exported. `docs/inference.md` describes what of them runs."""
