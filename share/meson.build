install_man('lbrtrace.1')
install_data('completion/lbrtrace.bash', rename: 'lbrtrace',
             install_dir: get_option('datadir') / 'bash-completion/completions')

# Debian's zsh looks under /usr only in a folder of its own.
debian_zsh = get_option('prefix') == '/usr' and import('fs').exists('/etc/debian_version')
install_data('completion/_lbrtrace',
             install_dir: get_option('datadir') / 'zsh' / (debian_zsh ? 'vendor-completions' : 'site-functions'))
