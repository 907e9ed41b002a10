/* After init, tells the library what the processor has beyond NEON, as a sum of these. Only integer layers gain by it.
   Init finds out by itself on Linux and on most Android phones, but cannot ask Apple's systems.
   A later call crashes if the processor lacks what was promised here. */
enum { ${name}_HAS_DOTPROD = 1, ${name}_HAS_I8MM = 2 };
${function}
