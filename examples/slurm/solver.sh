#!/bin/sh
#SBATCH --job-name=solver
#SBATCH --nodes=4 --ntasks-per-node=32 --mem=64G
#SBATCH --time=2:00:00 --switches=1
srun ./solver
