/* Starts the model's noise again from this seed, and leaves its other state alone. Each call draws new noise.
   Init sets the seed to 0, and reset goes back to the start of the present seed's noise. */
int ${name}_seed(${name}_context *context, uint64_t seed);
