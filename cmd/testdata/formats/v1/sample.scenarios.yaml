happy:
  fixtures: fixtures
