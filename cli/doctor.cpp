#include "analysis/doctor/doctor.hpp"

#include "calib/run_probe.hpp"
#include "cli/command.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "input/node/machine/local.hpp"
#include "input/node/machine/saved.hpp"
#include "report/commands/checkup.hpp"

namespace collsim::detail::cli {
namespace {

class DoctorCommand : public Command {
 public:
  [[nodiscard]] About about() const override {
    return {"doctor", "What should this machine give, and what is wrong with it?",
            "collsim doctor\n"
            "collsim doctor --design dgx-h100 --save gpu017.json"};
  }

  void declare(Flags& flags) override {
    flags.option("--design", "SYSTEM",
                 "What was ordered (default: the machine's own links, and the nearest preset)", design_);
    flags.option("--save", "FILE", "Keep what was read, as a SYSTEM for every command", save_);
    outputs_.declare(flags);
    flags.option("--from", "FILE", "Judge such a file, and not this machine", from_);
    flags.option("--libnccl", "PATH", "The job's libnccl.so.2, or its folder", libnccl_);
    flags.option("--probe", "PATH", "collsim-probe, or `none` to measure nothing", probe_);
    engine_.declare(flags);
    declare_format(flags, format_);
  }

  Exit run() override {
    if (!from_.empty() && !(libnccl_ + probe_).empty())
      throw Error(probe_.empty() ? "--libnccl" : "--probe", "with --from this machine is not read");
    Notes notes;
    const Options options = engine_.options(notes);
    const auto design = design_.empty() ? std::nullopt : std::optional(load_scenario(design_));
    Machine machine =
        from_.empty() ? read_local_machine(libnccl_) : read_saved_machine(read_text_file(from_), from_);
    note_input(machine.nccl_library);
    outputs_.check(save_, FileKind::Machine);
    if (from_.empty() && probe_ != "none") measure_briefly(probe_, machine);
    if (!save_.empty())
      outputs_.write(save_, FileKind::Machine, sealed(write_machine(machine), FileKind::Machine));
    Checkup checkup = doctor(machine, design, options);
    checkup.notes.merge(notes);
    print([&](Format format) { return write_checkup(checkup, format); }, checkup.notes);
    return checkup.has_fault() ? Exit::Degraded : Exit::Done;
  }

 private:
  std::string design_;
  std::string save_;
  std::string from_;
  std::string libnccl_;
  std::string probe_;
};

}  // namespace

std::unique_ptr<Command> doctor_command() { return std::make_unique<DoctorCommand>(); }

}  // namespace collsim::detail::cli
