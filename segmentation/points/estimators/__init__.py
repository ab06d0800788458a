"""The scikit-learn estimators, and the data structures and algorithms that implement them."""
