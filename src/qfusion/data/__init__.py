"""Publishers' data sets, splits, and the search for near copies."""
