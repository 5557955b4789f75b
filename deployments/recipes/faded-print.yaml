# A pink release print, with a codebook that lies beside this file. Its night scenes have their own.
codebook: print.codebook
shots:
  - {start: 4800, stop: 6120, codebook: night.codebook}
deliverables: [prores]
