"""What all ensembles of trees share: one form for predicting, explaining and exporting."""
