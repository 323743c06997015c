BASELINES: dict = {}
