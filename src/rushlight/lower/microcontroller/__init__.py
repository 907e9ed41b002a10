"""The passes that lower the peak of a calibrated model's RAM. They leave other machines' Plans alone."""
