recorded:
  fixtures: fixtures
