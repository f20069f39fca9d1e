// Compile-time comparisons of our declarations with a vendor's.
#pragma once

#include <cstddef>
#include <type_traits>

// Handles and device addresses are `void *` to us, and enumerations are `int`.
template <typename Ours, typename Theirs> constexpr bool is_passed_alike() {
    if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
        using OurTarget = std::remove_cv_t<std::remove_pointer_t<Ours>>;
        using TheirTarget = std::remove_cv_t<std::remove_pointer_t<Theirs>>;
        if constexpr (std::is_void_v<OurTarget> || std::is_function_v<OurTarget>)
            return true;
        else
            return is_passed_alike<OurTarget, TheirTarget>();
    } else {
        return sizeof(Ours) == sizeof(Theirs) && std::is_floating_point_v<Ours> == std::is_floating_point_v<Theirs>;
    }
}

template <typename... Ours, typename Result, typename... Theirs>
constexpr bool is_called_alike(int (*)(Ours...), Result (*)(Theirs...)) {
    if constexpr (sizeof...(Ours) == sizeof...(Theirs))
        return is_passed_alike<int, Result>() && (is_passed_alike<Ours, Theirs>() && ...);
    return false;
}

#define SAME_FUNCTION(name, ...)                                                                                       \
    static_assert(is_called_alike(static_cast<int (*)(__VA_ARGS__)>(nullptr), decltype(&name){}), #name);
#define SAME_VALUE(ours, theirs) static_assert(static_cast<long>(ours) == static_cast<long>(theirs), #ours);
#define SAME_PLACE(ours, our_field, theirs, their_field)                                                               \
    static_assert(sizeof(ours) == sizeof(theirs) && offsetof(ours, our_field) == offsetof(theirs, their_field));
