cordon_add_folders()
