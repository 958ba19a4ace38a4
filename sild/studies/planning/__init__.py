"""`sild plan`: weights, reserves, the baseline and the navigation log around the optimizer."""
