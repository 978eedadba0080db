#pragma once

#include <compare>
#include <cstdint>
#include <limits>

namespace collsim {

class Bytes {
 public:
  constexpr Bytes() = default;
  constexpr explicit Bytes(std::int64_t count) : count_(count) {}
  [[nodiscard]] constexpr std::int64_t count() const { return count_; }
  [[nodiscard]] constexpr double as_double() const { return static_cast<double>(count_); }

  constexpr auto operator<=>(const Bytes&) const = default;
  constexpr Bytes operator+(Bytes other) const { return Bytes(count_ + other.count_); }
  constexpr Bytes operator-(Bytes other) const { return Bytes(count_ - other.count_); }
  constexpr Bytes operator*(std::int64_t factor) const { return Bytes(count_ * factor); }
  constexpr Bytes operator/(std::int64_t divisor) const { return Bytes(count_ / divisor); }
  constexpr std::int64_t operator/(Bytes other) const { return count_ / other.count_; }

 private:
  std::int64_t count_ = 0;
};

inline constexpr Bytes kKiB{std::int64_t{1} << 10};
inline constexpr Bytes kMiB{std::int64_t{1} << 20};
inline constexpr Bytes kGiB{std::int64_t{1} << 30};

class Duration {
 public:
  constexpr Duration() = default;
  static constexpr Duration from_us(double us) { return Duration(us); }
  static constexpr Duration from_ms(double ms) { return Duration(ms * 1e3); }
  [[nodiscard]] constexpr double us() const { return us_; }
  [[nodiscard]] constexpr double ms() const { return us_ / 1e3; }

  constexpr auto operator<=>(const Duration&) const = default;
  constexpr Duration operator+(Duration other) const { return Duration(us_ + other.us_); }
  constexpr Duration operator-(Duration other) const { return Duration(us_ - other.us_); }
  constexpr Duration& operator+=(Duration other) { return *this = *this + other; }
  constexpr Duration operator*(double factor) const { return Duration(us_ * factor); }
  constexpr Duration operator/(double divisor) const { return Duration(us_ / divisor); }
  constexpr double operator/(Duration other) const { return us_ / other.us_; }

 private:
  constexpr explicit Duration(double us) : us_(us) {}
  double us_ = 0;
};

/// A rate in one direction. Prefixes are decimal.
class Bandwidth {
 public:
  constexpr Bandwidth() = default;
  static constexpr Bandwidth from_gbytes(double per_second) { return Bandwidth(per_second); }
  static constexpr Bandwidth from_gbits(double per_second) { return Bandwidth(per_second / 8); }
  static constexpr Bandwidth unlimited() { return Bandwidth(std::numeric_limits<double>::infinity()); }
  [[nodiscard]] constexpr double gbytes() const { return gbytes_; }
  [[nodiscard]] constexpr double gbits() const { return gbytes_ * 8; }
  [[nodiscard]] constexpr double bytes_per_us() const { return gbytes_ * 1e3; }

  constexpr auto operator<=>(const Bandwidth&) const = default;
  constexpr Bandwidth operator+(Bandwidth other) const { return Bandwidth(gbytes_ + other.gbytes_); }
  constexpr Bandwidth operator-(Bandwidth other) const { return Bandwidth(gbytes_ - other.gbytes_); }
  constexpr Bandwidth& operator+=(Bandwidth other) { return *this = *this + other; }
  constexpr Bandwidth operator*(double factor) const { return Bandwidth(gbytes_ * factor); }
  constexpr Bandwidth operator/(double divisor) const { return Bandwidth(gbytes_ / divisor); }
  constexpr double operator/(Bandwidth other) const { return gbytes_ / other.gbytes_; }

 private:
  constexpr explicit Bandwidth(double gbytes) : gbytes_(gbytes) {}
  double gbytes_ = 0;
};

constexpr Duration operator/(Bytes size, Bandwidth rate) {
  return Duration::from_us(size.as_double() / rate.bytes_per_us());
}

constexpr Bandwidth operator/(Bytes size, Duration time) {
  return Bandwidth::from_gbytes(size.as_double() / time.us() / 1e3);
}

constexpr std::int64_t divide_up(std::int64_t value, std::int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

}  // namespace collsim
