if has_bpf and probe_arch == 'x86_64'
  units += 'control_flow'
endif
