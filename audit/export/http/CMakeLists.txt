find_path(CORDON_CURL_INCLUDE curl/curl.h REQUIRED)
if(CORDON_STATIC)
  find_library(CORDON_CURL libcurl.a REQUIRED)
  set(curl_needs CordonSsl "${CORDON_CARES}")
else()
  find_library(CORDON_CURL curl REQUIRED)
endif()

cordon_helper(http DYNAMIC SHARED_OPENSSL SOURCES main.cpp
  LINK cordon::support "${CORDON_CURL}" ${curl_needs})
target_include_directories(http_helper SYSTEM PRIVATE "${CORDON_CURL_INCLUDE}")
