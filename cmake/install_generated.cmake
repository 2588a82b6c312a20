# Runs during an install, for the files that depend on its prefix or that the binary prints.
# package.cmake sets `troupe` and `source`.

cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_PREFIX)
set(root "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}")

# Makes room for a file, and lists it in install_manifest.txt.
macro(announce path)
  message(STATUS "Installing: ${root}/${path}")
  get_filename_component(folder "${root}/${path}" DIRECTORY)
  file(MAKE_DIRECTORY "${folder}")
  list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${CMAKE_INSTALL_PREFIX}/${path}")
endmacro()

# Usage: install_output(PATH COMMAND ... [COMMAND ...])
macro(install_output path)
  announce(${path})
  execute_process(${ARGN} OUTPUT_FILE "${root}/${path}" COMMAND_ERROR_IS_FATAL ANY)
endmacro()

announce(bin/troupe)
file(CREATE_LINK ../lib/troupe/troupe "${root}/bin/troupe" SYMBOLIC)

announce(lib/systemd/system/troupe.service)
configure_file("${source}/deploy/systemd/troupe.service.in"
  "${root}/lib/systemd/system/troupe.service" @ONLY NO_SOURCE_PERMISSIONS)

# Not in /etc/apparmor.d, where an AppArmor older than version 4 would refuse it.
announce(lib/troupe/apparmor-profile)
configure_file("${source}/deploy/apparmor/troupe.in" "${root}/lib/troupe/apparmor-profile"
  @ONLY NO_SOURCE_PERMISSIONS)

# Debian's zsh looks in another folder under /usr than under /usr/local.
if(CMAKE_INSTALL_PREFIX STREQUAL /usr)
  set(zsh_folder share/zsh/vendor-completions)
else()
  set(zsh_folder share/zsh/site-functions)
endif()
install_output(${zsh_folder}/_troupe COMMAND "${troupe}" completion zsh)
install_output(share/bash-completion/completions/troupe COMMAND "${troupe}" completion bash)
install_output(share/fish/vendor_completions.d/troupe.fish COMMAND "${troupe}" completion fish)
install_output(share/man/man1/troupe.1.gz COMMAND "${troupe}" __manual COMMAND gzip -9n)

# Bytecode names the file that it was compiled from, so the build's own is not installed.
set(runtimes lib/troupe/runtimes)
file(GLOB folders RELATIVE "${root}" "${root}/${runtimes}/*/lib" "${root}/${runtimes}/*/site-packages")
foreach(folder IN LISTS folders)
  execute_process(
    COMMAND "${root}/${runtimes}/python-builder/bin/python3"
      -I -m compileall -q -j 0 --invalidation-mode unchecked-hash
      -d "${CMAKE_INSTALL_PREFIX}/${folder}" "${root}/${folder}"
    COMMAND_ERROR_IS_FATAL ANY)
endforeach()
